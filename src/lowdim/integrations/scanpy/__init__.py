"""The slots of an AnnData object, as scanpy writes and reads them."""
