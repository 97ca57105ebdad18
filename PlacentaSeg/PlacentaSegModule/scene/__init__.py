"""Everything that the module keeps, kept in the MRML scene. The classes here hold nodes and no other state."""
