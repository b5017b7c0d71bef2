"""Arrays in, arrays out: the engine knows no scikit-learn, files or terminal."""
