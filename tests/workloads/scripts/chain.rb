# Known call chains. While one runs, the thread has its name. A short round comes first, in which
# smolder reads the files. Each line that a test looks for ends in a comment.
require 'zlib'

def phase(name)
  File.write('/proc/thread-self/comm', $warming ? 'warming' : name)
end

def now
  Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID)
end

def deadline
  now + ($warming ? 0.02 : 0.08) * ENV.fetch('SLOWNESS', 1).to_i
end

module Shop
  def self.step(sum)
    i = 0
    (sum = (sum + i * i) % 1_000_003; i += 1) while i < 2000 # spin
    sum
  end

  def self.spin(name)
    phase(name)
    finish = deadline
    step(1) while now < finish
    phase('between')
  end

  class Cart
    @label = 'Not the name'.freeze

    def total
      price = lambda do |item|
        Shop.spin('callback') # closure
        item
      end
      [1].sum { |item| price.call(item) } # total
    end

    def items
      fiber = Fiber.new do
        Fiber.yield
        Shop.spin('fiber') # items
      end
      2.times { fiber.resume }
    end
  end

  Late = Class.new do
    @label = 'Not the name'.freeze

    def each
      yield Shop.spin('generator')
    end
  end

  def self.sort_often
    numbers = (1..2000).to_a.shuffle
    phase('often')
    finish = deadline
    numbers.sort { |a, b| a <=> b } while now < finish
    phase('between')
  end

  def self.squeeze
    noise = Random.bytes(100_000)
    phase('zlib')
    finish = deadline
    Zlib.deflate(noise, 9) while now < finish
    phase('between')
  end

  def self.nap
    phase('nap')
    $stdout.syswrite("started\n")
    sleep ENV['NAP'].to_f
  end
end

puts 'jit' if RUBY_DESCRIPTION.match?(/\+[YZ]JIT/)
$warming = true
until $warming.nil?
  Shop::Cart.new.total
  Shop::Cart.new.items
  Shop::Late.new.to_enum.next
  Shop.sort_often
  Thread.new { Shop.squeeze }.join
  Process.wait(fork { Shop.spin('forked') })
  sleep 0.3 if $warming
  $warming = $warming ? false : nil
end
Shop.nap
