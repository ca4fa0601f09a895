telemetry_sources = files('telemetry.cpp')
