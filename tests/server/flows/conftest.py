from support.studios import studio, studios  # noqa: F401
