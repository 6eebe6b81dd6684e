# Known call chains. While one runs, the thread has its name. A short round comes first, in which
# smolder reads the files. Each line that a test looks for ends in a comment.
use strict;
use warnings;
use utf8;
use Config;
use List::Util ();
use Time::HiRes qw(time sleep);

our $warming;

sub deadline { time + ($warming ? 0.03 : 0.12) * ($ENV{SLOWNESS} // 1) }

sub phase {
    open my $comm, '>', '/proc/thread-self/comm' or die $!;
    print $comm $warming ? 'warming' : @_;
}

sub spin {
    phase(@_);
    my ($sum, $end) = (0, deadline);
    while (time < $end) {
        $sum = ($sum + $_ * $_) % 1000003 for 1 .. 5000; # spin
    }
    phase('between');
}

package Shop::Cart {
    use overload '""' => \&text;

    sub total {
        my $name = 'callback';
        my $price = sub {
            main::spin($name); # closure
        };
        return List::Util::first { $price->() } 1; # total
    }

    # Perl starts another loop for an eval in code that C has called.
    sub text {
        eval { 1 };
        return List::Util::first(\&größe, 1) // '';
    }

    sub größe { eval 'main::spin("overload")' }
}

sub counter {
    my $count = 0;
    return sub { spin('generator'); $count++ }; # counter
}

sub browse { counter()->() }

sub by_number { $a <=> $b }

sub sort_often {
    my @numbers = List::Util::shuffle(1 .. 2000);
    phase('often');
    for (my $end = deadline; time < $end;) {
        my @sorted = ((sort by_number @numbers), sort { abs $a <=> abs $b } @numbers);
    }
    phase('between');
}

sub in_thread { spin('thread') }

sub nap {
    phase('nap');
    syswrite STDOUT, "started\n";
    sleep($ENV{NAP} // 0);
}

require threads if $Config{useithreads};
for $warming (1, 0) {
    Shop::Cart::total();
    my $text = '' . bless [], 'Shop::Cart';
    browse();
    sort_often();
    threads->create(\&in_thread)->join if $Config{useithreads};
    sleep 0.3 if $warming;
}
nap();
