(* Allocates lists, so that most of the time goes to the collector, which is written in C and runs
   on another stack. *)
let[@inline never] build length = List.init length (fun i -> (i, i + 1))

let[@inline never] churn () = List.length (List.sort compare (build 20000))

let () =
  while Sys.time () < float_of_string Sys.argv.(1) do
    ignore (Sys.opaque_identity (churn ()))
  done
