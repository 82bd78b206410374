defmodule Nearcast.Gate.Ledger do
  @moduledoc false
  # What a classic client still waits for, and whom it has in view. That dialect cannot say "forget
  # everything", so when a scene is lost or left, the gate undoes it piece by piece.

  @opaque t :: {:queue.queue(integer()), %{Nearcast.cid() => []}}

  @typedoc "How many packets a frame answers, who enters in it, and who leaves."
  @type note :: {non_neg_integer(), [Nearcast.cid()], [Nearcast.cid()]}

  @spec new() :: t()
  def new, do: {:queue.new(), %{}}

  @spec asked(t(), integer()) :: t()
  def asked({ids, seen}, id), do: {:queue.in(id, ids), seen}

  @doc "`notes` are newest first."
  @spec told(t(), [note()]) :: t()
  def told(ledger, notes), do: List.foldr(notes, ledger, &enter/2)

  @spec outstanding(t()) :: {[integer()], [Nearcast.cid()]}
  def outstanding({ids, seen}), do: {:queue.to_list(ids), Map.keys(seen)}

  defp enter({0, entered, left}, {ids, seen}),
    do: {ids, Enum.reduce(entered, Map.drop(seen, left), &Map.put(&2, &1, []))}

  defp enter({answered, entered, left}, {ids, seen}),
    do: enter({answered - 1, entered, left}, {:queue.drop(ids), seen})
end
