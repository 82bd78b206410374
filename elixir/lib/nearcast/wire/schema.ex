defmodule Nearcast.Wire.Schema do
  @moduledoc false
  # Reads proto/*.proto at compile time, so that the gate and the Rust have one schema. It knows
  # only what those files use: flat messages, oneofs and enums.

  @type field :: {name :: atom(), type :: atom() | {:message, atom()}, oneof :: atom() | nil}

  @spec read([Path.t()]) :: %{atom() => %{pos_integer() => field()}}
  def read(paths) do
    text = paths |> Enum.map_join(&File.read!/1) |> String.replace(~r{//.*}, "")
    bodies = Regex.scan(~r/message (\w+) \{((?:[^{}]|\{[^{}]*\})*)\}/, text)
    enums = for [_, name] <- Regex.scan(~r/enum (\w+)/, text), do: name
    Map.new(bodies, fn [_, name, body] -> {String.to_atom(name), fields(body, enums)} end)
  end

  defp fields(body, enums) do
    oneofs =
      for [_, name, inner] <- Regex.scan(~r/oneof (\w+) \{([^}]*)\}/, body),
          do: {inner, String.to_atom(name)}

    for {text, oneof} <- [{body, nil} | oneofs],
        [_, type, name, number] <- Regex.scan(~r/(\w+) (\w+) = (\d+);/, text),
        into: %{},
        do: {String.to_integer(number), {String.to_atom(name), type(type, enums), oneof}}
  end

  defp type(name, enums) do
    cond do
      name in enums -> :uint32
      name =~ ~r/^[A-Z]/ -> {:message, String.to_atom(name)}
      true -> String.to_atom(name)
    end
  end
end
