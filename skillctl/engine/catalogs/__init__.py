"""Catalogs: the sources whose skills `find` ranks without installing them."""
