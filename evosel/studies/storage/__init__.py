"""A study's folder, as this release writes it and as earlier releases did."""
