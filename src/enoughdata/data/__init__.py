"""Files and public data sets in; tables, images and texts out."""
