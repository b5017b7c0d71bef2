"""Hough forests (Gall and Lempitsky, 2009): patches vote for the centre of their object."""
