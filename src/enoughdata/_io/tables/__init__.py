"""Table files. A format gives named columns of cells, which are then typed alike."""
