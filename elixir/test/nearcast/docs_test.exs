defmodule Nearcast.DocsTest do
  use ExUnit.Case, async: true

  doctest Nearcast.CoordinateSystem
  doctest Nearcast.Token

  test "every option is in its module's table" do
    for module <- [Nearcast.Scene, Nearcast.Gate], {option, _} <- module.options() do
      {:docs_v1, _, _, _, %{"en" => text}, _, _} = Code.fetch_docs(module)
      assert text =~ "| `#{inspect(option)}` |"
    end
  end
end
