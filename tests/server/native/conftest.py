from support.studios import studios  # noqa: F401
