// tables.js SECONDS: spends them in built-ins that jump into each other: lookups and a sort.
'use strict';
const drive = require('./drive.js');

const counts = {};
drive('tables', Number(process.argv[2]), function tally() {
    const rows = [];
    for (let i = 0; i < 1000; i++) {
        const key = `k${i % 50}`;
        counts[key] = (counts[key] | 0) + 1;
        rows.push({key});
    }
    rows.sort((a, b) => (a.key < b.key ? -1 : 1));
});
