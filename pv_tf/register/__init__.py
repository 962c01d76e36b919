"""The second pass: probabilities to masks, polygons, capacity and a report."""
