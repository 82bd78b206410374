defmodule Nearcast.Scene.Post do
  @moduledoc false
  # Sends out what a tick produced: directly on this node, and as one message to each other node.
  #
  # That message is never waited for. If a node cannot take it, its clients have missed frames, so
  # they get no more until their owners have been told to seat them afresh.

  alias Nearcast.Relay
  alias Nearcast.Scene.Cast

  @typedoc "By node: the messages that it has yet to take, newest first."
  @type backlog :: %{node() => [Relay.part()]}

  @max_backlog 50_000

  @spec deliver(Cast.t(), backlog(), list(), list(), list()) :: {Cast.t(), backlog()}
  def deliver(cast, backlog, deliveries, events, checkpoints) do
    parcels = frames(deliveries, cast.bodies, backlog)

    parcels =
      Enum.reduce(checkpoints, parcels, fn {cid, position}, parcels ->
        %{owner: owner, item: item} = Map.fetch!(cast.bodies, cid)
        route(parcels, {owner, item, position})
      end)

    {cast, parcels} = Enum.reduce(events, {cast, parcels}, &event/2)

    Enum.reduce(parcels, {cast, %{}}, fn {node, parts}, {cast, backlog} ->
      if Relay.forward(node, :lists.reverse(parts)),
        do: {cast, backlog},
        else: fall_behind(cast, backlog, node, parts)
    end)
  end

  defp frames([], _bodies, parcels), do: parcels

  defp frames([{cid, bytes} | deliveries], bodies, parcels) do
    case bodies do
      %{^cid => %{outlet: {connection, seat}}} ->
        frames(deliveries, bodies, route(parcels, {connection, {:deliver, seat, bytes}}))

      %{} ->
        frames(deliveries, bodies, parcels)
    end
  end

  defp event({kind, zone, cid}, {cast, parcels}) when kind in [:zone_entered, :zone_left] do
    %{owner: owner, name: name} = Map.fetch!(cast.zones, zone)
    {cast, route(parcels, {owner, {:nearcast, {kind, name, cid}}})}
  end

  defp event(event, {cast, parcels}) do
    cid = elem(event, 1)

    parcels =
      case cast.bodies[cid] do
        nil -> parcels
        %{item: nil, owner: owner} -> route(parcels, {owner, {:nearcast, event}})
        %{item: item, owner: owner} -> route(parcels, {owner, {:scene_event, item, event}})
      end

    {if(elem(event, 0) == :expired, do: Cast.forget(cast, cid), else: cast), parcels}
  end

  defp route(parcels, part) when node(elem(part, 0)) == node() do
    Relay.hand_out(part)
    parcels
  end

  defp route(parcels, part), do: Map.update(parcels, node(elem(part, 0)), [part], &[part | &1])

  defp fall_behind(cast, backlog, node, parts) do
    cut_off =
      for {_, %{outlet: {pid, _}}} = entry when node(pid) == node <- cast.bodies, do: entry

    bodies = Enum.into(cut_off, cast.bodies, fn {cid, body} -> {cid, %{body | outlet: nil}} end)
    resyncs = for {_, body} <- cut_off, do: {body.owner, {:scene_event, body.item, :resync}}
    messages = for {_pid, message} = part when elem(message, 0) != :deliver <- parts, do: part
    {urgent, rest} = Enum.split_with(resyncs ++ messages, &match?({_, {_, _, :resync}}, &1))
    kept = if node in Node.list(:connected), do: urgent ++ Enum.take(rest, @max_backlog), else: []
    {%{cast | bodies: bodies}, if(kept == [], do: backlog, else: Map.put(backlog, node, kept))}
  end
end
