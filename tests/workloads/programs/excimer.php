<?php
// As auto_prepend_file, appends Excimer's folded stacks of each request to $ORACLE.

$excimer = new ExcimerProfiler();
$excimer->setEventType(EXCIMER_CPU);
$excimer->setPeriod(0.001);
$excimer->setFlushCallback(function ($log) {
    file_put_contents(getenv('ORACLE'), $log->formatCollapsed(), FILE_APPEND);
}, PHP_INT_MAX);
$excimer->start();
