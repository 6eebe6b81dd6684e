(* Works under two nested effect handlers, each of which gives its body a stack of its own. *)
open Effect
open Effect.Deep

type _ Effect.t += Ask : int Effect.t

let[@inline never] build length = List.length (List.init length (fun i -> (i, i + 1)))

let[@inline never] inner () =
  while Sys.time () < float_of_string Sys.argv.(1) do
    for _ = 1 to 100 do
      ignore (Sys.opaque_identity (build (perform Ask)))
    done
  done

let answer (type a) (asked : a Effect.t) =
  match asked with
  | Ask -> Some (fun (rest : (a, unit) continuation) -> continue rest 400)
  | _ -> None

let[@inline never] outer () =
  try_with inner () { effc = answer };
  print_newline ()

let () =
  try_with outer () { effc = answer };
  print_newline ()
