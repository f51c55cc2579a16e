from agent.conftest import elsewhere, hold, office

__all__ = ["elsewhere", "hold", "office"]
