// phases.js PHASES: each phase compiles functions of its own, runs them, and has them collected, so
// that the next one's take their addresses. During phase N the thread is called pN, and only
// functions called pN_... run. Run with --expose-gc and --no-turbo-inlining.
'use strict';

function source(phase) {
    const parts = [0, 1, 2, 3].map((part) => `function p${phase}_${part}(x) {
        for (let i = 0; i < 2000; i++) x = (Math.imul(x, ${2 * phase + 3}) + i) ^ ${part};
        return x;
    }`);
    return `return [${parts}];`;
}

function run(phase) {
    const parts = new Function(source(phase))();
    let x = 0;
    for (const end = process.cpuUsage().user + 60000; process.cpuUsage().user < end;)
        for (let i = 0; i < 200; i++)
            x = parts[i % parts.length](x);
}

for (let phase = 0; phase < Number(process.argv[2]); phase++) {
    process.title = `p${phase}`;
    run(phase);
    global.gc();
    global.gc();
}
