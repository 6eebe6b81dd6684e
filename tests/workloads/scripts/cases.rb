# cases.rb CASE ARGUMENT runs the method of that name.

def work(name, seconds = 0.15)
  File.write('/proc/thread-self/comm', name)
  finish = Time.now + seconds
  (i = 0; i += 1 while i < 20_000) while Time.now < finish
  File.write('/proc/thread-self/comm', 'rest')
end

def job(number)
  eval("def job_#{number} = work('job_#{number}', 0.04)")
  send("job_#{number}")
end

def dive(depth)
  depth.to_i.zero? ? work('work') : dive(depth.to_i - 1)
end

# Each method is collected, and the heap is compacted, before the next takes its place.
def churn(count)
  count.to_i.times do |number|
    made = Module.new { module_eval("def self.job_#{number} = work('job_#{number}', 0.01)") }
    made.send("job_#{number}")
    GC.compact
  end
end

def loading(_)
  Object.define_singleton_method(:inherited) { |_| $once ||= work('work') }
  require 'strscan'
end

def rescuing(_)
  raise 'it'
rescue RuntimeError
  work('work') # rescuing
end

# Damages its caller's code, and so can never return.
def spoil(part)
  require 'fiddle'
  GC.disable
  word = ->(address) { Fiddle::Pointer.new(address)[0, 8].unpack1('Q') }
  code = word[Fiddle.dlwrap(RubyVM::InstructionSequence.of(method(:victim))) + 32]
  place = { 'code' => code + 16, 'file' => word[code + 16] + 64 }.fetch(part)
  Fiddle::Pointer.new(place)[0, 8] = [16].pack('Q')
  work('work')
  exit!(0)
end

def victim(part) = spoil(part)
def garbage(part) = victim(part)

unless ARGV[0] == 'job'
  work('start', 0.03)
  sleep 0.3
end
send(*ARGV)
