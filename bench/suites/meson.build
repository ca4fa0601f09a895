# Google Benchmark suites for the parts of the library.
