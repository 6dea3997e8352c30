# The vectors extra, for the tests of the local embedding model. This PyTorch is the one with a CPU build at hand.
pip install --quiet 'torch==2.13.0'
pip install --quiet --editable '.[vectors]'
