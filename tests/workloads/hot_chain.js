// Runs outer > middle > one of three > leaf, and outer > digest > native code, until it is killed.
// The functions are so small that most samples fall where no frame has been set up.
// Run with --no-turbo-inlining, because a perf map does not tell of inlined functions.
'use strict';
const crypto = require('crypto');

const block = Buffer.alloc(1 << 12);

function leaf(x) {
    return (x * 3) | 0;
}

const steps = [
    function first(x) { return (leaf(x) + 1) | 0; },
    function second(x) { return (leaf(x) + 2) | 0; },
    function third(x) { return (leaf(x) + 3) | 0; },
];

function middle(x) {
    for (let i = 0; i < 3000; i++)
        x = steps[i % 3](x);
    return x;
}

const hash = crypto.createHash('md5');

function digest() {
    hash.update(block);
}

function outer(x) {
    digest();
    return (middle(x) + 1) | 0;
}

for (let x = 0, round = 0; ; round++) {
    x = outer(x);
    if (round === 10000)
        console.log('warm');
}
