#!/bin/sh
set -eu
cat > map <<'END'
1000 10 JS:*parse /srv/a.js:10:5
1004 20 JS:~ node:fs:1:1
0x2000 0x10 void a.B$$Lambda$1/0x0000000800c00a00.run(int)
3000 10 instance void [shop] Shop.Cart`1[System.__Canon]::Add(!0)[OptimizedTier1]
END

# A header, a load and a move.
perl -e 'print pack("L6 Q2", 0x4a695444, 1, 40, 62, 0, 1, 0, 0),
               pack("L2 Q L2 Q4 a8 a16", 0, 80, 0, 1, 1, 4096, 4096, 16, 0, "name", ""),
               pack("L2 Q L2 Q5", 1, 64, 0, 1, 1, 8192, 4096, 8192, 16, 0)' > dump
