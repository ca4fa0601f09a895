c_sources = []
