# cases.pl CASE ARGUMENT runs the sub of that name.
use strict;
use Time::HiRes qw(time sleep);

sub phase {
    open my $comm, '>', '/proc/thread-self/comm' or die $!;
    print $comm @_;
}

sub work {
    my ($name, $seconds) = @_;
    phase($name);
    for (my $end = time + ($seconds // 0.15); time < $end;) {
        for (my $i = 0; $i < 5000; $i++) { }
    }
    phase('rest');
}

sub job { eval "sub job_$_[0] { work('job_$_[0]', 0.04) } job_$_[0]()" }

sub dive { $_[0] ? dive($_[0] - 1) : work('work') }

# Each sub is freed before the next takes its place.
sub churn {
    for my $number (1 .. shift) {
        eval "sub job_$number { work('job_$number', 0.01) } job_$number()";
        delete $::{"job_$number"};
    }
}

sub compare { work('work', 0.05); 0 }
sub last_in_sort { my @sorted = sort { compare() } 1, 2 }
sub last_in_regexp { 'a' =~ /a(?{ compare() })/; 'a' =~ qr/a(?{ compare() })/ }

sub wrap {
    my $next = shift;
    return sub {
        my $unused;
        $next->(); # wrapped
    };
}

sub wrapped { wrap(wrap(sub { work('work') }))->() }

sub one { 1 }
sub two { one(); 2 }

sub small_calls {
    phase('work');
    two() for 1 .. 1e6;
    phase('rest');
}

# Each module uses the next.
sub load {
    my %sources = ('Outer.pm' => "\nuse Inner; 1", 'Inner.pm' => "main::work('work'); 1");
    local @INC = sub { \"#line 1 $_[1]\n$sources{ $_[1] }" };
    require Outer;
}

# Damages its caller or its caller's package, and so can never return.
sub spoil {
    open my $memory, '+<:raw', '/proc/self/mem' or die $!;
    sysseek $memory, { code => \&Shop::victim, package => \%Shop:: }->{ $_[0] } + 0, 0;
    syswrite $memory, pack 'Q', 16;
    work('work');
    exec 'true';
}

sub Shop::victim { spoil(@_) }
sub garbage { Shop::victim(@_) }

if ($ARGV[0] ne 'job') {
    work('start', 0.03);
    sleep 0.3;
}
__PACKAGE__->can($ARGV[0])->($ARGV[1]);
