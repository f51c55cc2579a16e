from support.databases import lite, pg, shop  # noqa: F401
