"""Routes for chat completions."""

from lockgate.server.http.routing import router

routes = router("openai")
