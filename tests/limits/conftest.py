from tests.admission.conftest import make_schedd, schedd

__all__ = ["make_schedd", "schedd"]
