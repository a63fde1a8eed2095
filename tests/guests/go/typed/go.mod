module typed

go 1.24

require plimsoll v0.0.0

replace plimsoll => ../../../../guest-sdk/go
