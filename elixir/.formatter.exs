[
  inputs: [
    "{mix,.formatter}.exs",
    "{lib,mix,test,soak}/**/*.{ex,exs}",
    "../{bench,examples,scripts}/**/*.{ex,exs}"
  ]
]
