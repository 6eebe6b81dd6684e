{ Sieves and strings, with Free Pascal's own run-time library. }
program sieve;
uses sysutils;

function CountPrimes(limit: longint): longint;
var
  composite: array of boolean;
  i, j: longint;
begin
  SetLength(composite, limit);
  CountPrimes := 0;
  for i := 2 to limit - 1 do
    if not composite[i] then
    begin
      CountPrimes := CountPrimes + Length(IntToStr(i));
      for j := 2 to (limit - 1) div i do
        composite[i * j] := true;
    end;
end;

var
  turn: longint;
begin
  for turn := 1 to 100 do
    WriteLn(CountPrimes(300000));
end.
