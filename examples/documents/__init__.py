"""A multi-tenant document service: upload, parse, embed, index, notify."""
