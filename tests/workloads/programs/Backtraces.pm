# With `perl -M`, samples `caller` on a CPU timer and writes folded stacks to $ORACLE. Perl holds a
# signal back until a safe point, so each sample weighs the microseconds of CPU since the last.
package Backtraces;

use v5.20;
use warnings;

use File::Basename qw(basename);
use POSIX qw(SA_RESTART SIGPROF sigaction);
use Time::HiRes qw(CLOCK_THREAD_CPUTIME_ID ITIMER_PROF clock_gettime setitimer);

my ($path, $pid, $script) = ($ENV{ORACLE}, $$, basename $0);
my $last = clock_gettime(CLOCK_THREAD_CPUTIME_ID);
my %seconds;

sub sample {
    my $elapsed = clock_gettime(CLOCK_THREAD_CPUTIME_ID) - $last;
    my @names;
    for (my $depth = 1; my ($name, $text, $is_file) = (caller $depth)[3, 6, 7]; $depth++) {
        next if $name eq '(eval)' && !defined $text;    # an eval block
        unshift @names, $is_file ? substr($text, rindex($text, '/') + 1) : $name;
    }
    $seconds{join ';', $script, @names} += $elapsed;
    $last = clock_gettime(CLOCK_THREAD_CPUTIME_ID);
}

my $action = POSIX::SigAction->new(\&sample, POSIX::SigSet->new, SA_RESTART);
$action->safe(1);
sigaction(SIGPROF, $action) or die "sigaction: $!";
setitimer(ITIMER_PROF, 0.001, 0.001);

END {
    # A fork inherits the samples, though not the timer.
    return if $$ != $pid;
    setitimer(ITIMER_PROF, 0);
    open my $output, '>', $path or die "$path: $!";
    printf $output "%s %d\n", $_, 1e6 * $seconds{$_} for keys %seconds;
    close $output or die "$path: $!";
}

1;
