"""Downloads and builds what check-vm and check-kernels will boot, and boots nothing."""
import os
from pathlib import Path

import table
from image import Builder

if __name__ == "__main__":
    for arch, kernel, clang in table.usual_cell(), *table.chosen_cells():
        Builder(arch, Path(os.environ["CACHEMON_VM_DIR"])).build(kernel, clang)
