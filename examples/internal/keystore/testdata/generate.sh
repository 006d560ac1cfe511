#!/usr/bin/env bash
# Makes this folder's throwaway keys and stores, with keytool from Java 17 and OpenSSL 3.
# An authority signs an intermediate, which signs the client.
set -euo pipefail
cd "$(dirname "$0")"
rm -f ./*.pem ./*.p12 ./*.jks
readonly password=store-secret key_password=key-secret

issue() { # NAME ISSUER SUBJECT [OPTION...]
	openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -days 36500 -config /dev/null \
		-subj "/CN=$3" -keyout "$1.key.pem" -out "$1.pem" ${2:+-CA "$2.pem" -CAkey "$2.key.pem"} "${@:4}"
}
issue ca "" ca -addext basicConstraints=critical,CA:true
issue intermediate ca intermediate -addext basicConstraints=critical,CA:true
issue client intermediate client
rm ca.key.pem intermediate.key.pem

encrypt() { openssl pkcs8 -topk8 -in client.key.pem -passout pass:$key_password -out "client.$1.key.pem" "${@:2}"; }
encrypt aes -v2 aes-256-cbc
encrypt des3 -v2 des3
encrypt pbe-sha1-3des -v1 PBE-SHA1-3DES
openssl ec -in client.key.pem -out client.sec1.key.pem
openssl ec -in client.key.pem -aes256 -passout pass:$key_password -out client.old.key.pem

export_store() { openssl pkcs12 -export -passout pass:$password "$@"; }
export_store -nokeys -in ca.pem -out openssl-trust.p12
export_store -inkey client.key.pem -in client.pem -certfile intermediate.pem -out openssl-key.p12
export_store -inkey client.key.pem -in client.pem -certfile intermediate.pem -legacy -out openssl-legacy-key.p12

trust() { keytool -importcert -noprompt -alias ca -file ca.pem -storepass $password -keystore "$@"; }
add_key() {
	keytool -importkeystore -srckeystore openssl-key.p12 -srcstorepass $password -deststorepass $password -destkeystore "$@"
}
trust keytool-trust.p12
trust keytool-trust.jks -storetype JKS
trust keytool-open-trust.p12 -J-Dkeystore.pkcs12.certProtectionAlgorithm=NONE -J-Dkeystore.pkcs12.macAlgorithm=NONE
add_key keytool-key.p12
trust keytool-both.p12
add_key keytool-both.p12
add_key keytool-two-keys.p12
keytool -genkeypair -keyalg EC -alias other -dname CN=other -storepass $password -keystore keytool-two-keys.p12
