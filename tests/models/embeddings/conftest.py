from support.hub_server import hub  # noqa: F401
from support.local_models import no_downloads  # noqa: F401
