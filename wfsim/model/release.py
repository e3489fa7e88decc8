"""Which release of wfsim this is."""

VERSION = "0.3.0"
