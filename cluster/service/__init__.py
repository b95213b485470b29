"""An index as an HTTP service with a search page: a thin layer over `Index`."""
