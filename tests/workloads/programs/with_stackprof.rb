# With `ruby -r`, writes stackprof's folded stacks to $ORACLE, in the order of their samples.
require "stackprof"

StackProf.start(mode: :cpu, interval: 1000, raw: true)

at_exit do
  StackProf.stop
  frames, raw = StackProf.results.values_at(:frames, :raw)
  File.open(ENV.fetch("ORACLE"), "w") do |output|
    until raw.empty?
      names = raw.shift(raw.shift).map { |id| frames[id][:name] }
      output.puts "#{names.join(";")} #{raw.shift}"
    end
  end
end
