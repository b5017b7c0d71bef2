"""Replacements for opencv_createsamples and opencv_traincascade, with their flags."""
