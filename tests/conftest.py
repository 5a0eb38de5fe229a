from hypothesis import HealthCheck, settings

# Kernels compile inside the first example, so no deadline applies.
_common = {"deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
settings.register_profile("quick", max_examples=20, derandomize=True, **_common)
settings.register_profile("long", max_examples=400, **_common)
settings.load_profile("quick")
