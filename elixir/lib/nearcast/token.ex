defmodule Nearcast.Token do
  @moduledoc """
  A signed token that expires, which a login server can mint in any language.

  It is the text `CID.EXPIRES.MAC`. `EXPIRES` is in Unix seconds. `MAC` is the HMAC-SHA256 of
  `CID.EXPIRES` under the secret, in lower-case hex. Whoever holds a token can use it until it
  expires, so keep it short-lived and send it over TLS.

      iex> token = Nearcast.Token.sign(42, "at least sixteen bytes", 60)
      iex> Nearcast.Token.verify(token, "at least sixteen bytes")
      {:ok, 42}
      iex> Nearcast.Token.verify(token, "some other secret")
      {:error, :bad_token}
  """

  @max_bytes 128

  @spec sign(Nearcast.cid(), binary(), integer()) :: String.t()
  def sign(cid, secret, seconds_valid) when is_integer(cid) and is_integer(seconds_valid) do
    claims = "#{cid}.#{System.os_time(:second) + seconds_valid}"
    "#{claims}.#{mac(claims, secret)}"
  end

  @spec verify(binary(), binary()) ::
          {:ok, Nearcast.cid()} | {:error, :bad_token | :token_expired}
  def verify(token, secret) do
    with true <- byte_size(token) <= @max_bytes,
         [cid, expires, <<_::binary-64>> = mac] <- :binary.split(token, ".", [:global]),
         true <- :crypto.hash_equals(mac, mac("#{cid}.#{expires}", secret)),
         {cid, ""} <- Integer.parse(cid),
         {expires, ""} <- Integer.parse(expires) do
      if System.os_time(:second) < expires, do: {:ok, cid}, else: {:error, :token_expired}
    else
      _ -> {:error, :bad_token}
    end
  end

  defp mac(claims, secret),
    do: Base.encode16(:crypto.mac(:hmac, :sha256, secret, claims), case: :lower)
end
