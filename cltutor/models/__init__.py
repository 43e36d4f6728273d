"""Trained models that the widgets and the lessons share."""
