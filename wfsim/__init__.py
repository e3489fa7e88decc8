"""wfsim"""
