"""The suites that `clvet run` takes when given no file. Modules that start with _ hold their datasets."""
