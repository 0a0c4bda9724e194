BlockSources=None
read_world=None
