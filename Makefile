# Everything uses the release profile, because wasmtime is slow to build and once is enough.

.PHONY: binary build guests demo demo-kafka demo-postgres demo-host test compare lint bench dist

binary:
	cargo build --release --locked --bin plimsoll

build: binary
	tools/build-guests rust

guests: build
	tools/build-guests python js go c

demo: binary
	tools/build-guests examples/markers
	target/release/plimsoll run examples/markers/job.toml

demo-kafka: binary
	tools/demo-kafka

demo-postgres: binary
	tools/demo-postgres

demo-host: binary
	tools/demo-host

test: guests
	tools/python-tools pytest==9.2.0 check-jsonschema==0.40.0 schemathesis==4.32.5 pyarrow==27.0.0 fastavro==1.16.0 \
		'confluent-kafka[avro,protobuf,schemaregistry]==2.16.2' protobuf==7.37.1 googleapis-common-protos==1.76.0 || echo 'The tests that need these are skipped.'
	tools/node-tools || echo 'The tests in a browser are skipped.'
	cargo test --release --locked

compare: build
	cargo test --release --locked --test end_to_end both_binaries -- --ignored --nocapture

lint: guests
	tools/lint

bench: guests
	tools/node-tools || echo 'The part `console` cannot run.'
	cargo test --release --locked --bench bench -- $(ONLY)

dist: binary
	tools/dist
