import sys

from torch_geometric_fair.cli.main import main

sys.exit(main())
