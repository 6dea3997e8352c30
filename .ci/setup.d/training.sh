# The train extra, for the smoke test of distillation. PyTorch comes first and pinned, to get its CPU build.
pip install --quiet 'torch==2.13.0'
pip install --quiet --editable '.[train]'
