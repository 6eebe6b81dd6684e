#!/bin/sh
# Runs in the guest, and makes it a dual-stack cluster of one node, with IPv6 first.
# Emulation is slow, so there is no leader election, and only the controllers that the tests need.
set -eu

node6=fd00:1::1 node4=10.1.0.1 api=fd00:96::1
token=administrator

start() {
    systemd-run --quiet --unit "$1" --setenv GOGC=400 "$@"
}

insmod /test/overlay.ko
insmod /test/veth.ko
# With the address of the service "kubernetes" on the node, no kube-proxy is needed.
for address in $node6 $node4 $api; do
    ip address add "$address" dev lo
done
echo 127.0.0.1 localhost >/etc/hosts
: >/etc/resolv.conf

mkdir -p /root/.kube /etc/cni/net.d
echo "$token,admin,admin,system:masters" >/test/tokens.csv
cat >/root/.kube/config <<END
apiVersion: v1
kind: Config
clusters: [{name: test, cluster: {server: "https://[$api]", certificate-authority: /test/ca.pem}}]
users: [{name: test, user: {token: $token}}]
contexts: [{name: test, context: {cluster: test, user: test}}]
current-context: test
END
cat >/etc/cni/net.d/pods.conflist <<END
{"cniVersion": "1.0.0", "name": "pods", "plugins": [{"type": "ptp", "ipam": {
    "type": "host-local",
    "ranges": [[{"subnet": "fd00:244::/64"}], [{"subnet": "10.244.0.0/24"}]],
    "routes": [{"dst": "::/0"}, {"dst": "0.0.0.0/0"}]}}]}
END
cat >/etc/containerd/config.toml <<END
version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "pause:test"
cni.bin_dir = "/usr/lib/cni"
containerd.runtimes.runc = {runtime_type = "io.containerd.runc.v2", options = {SystemdCgroup = true}}
END
cat >/test/kubelet.yaml <<END
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
cgroupDriver: systemd
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
tlsCertFile: /test/node.pem
tlsPrivateKeyFile: /test/node.key
makeIPTablesUtilChains: false
localStorageCapacityIsolation: false
evictionHard: {memory.available: 10Mi}
imageGCHighThresholdPercent: 100
runtimeRequestTimeout: 10m
END

start etcd --data-dir /run/etcd --logger zap --log-level error \
    --heartbeat-interval 1000 --election-timeout 5000 \
    --listen-client-urls http://127.0.0.1:2379 --advertise-client-urls http://127.0.0.1:2379 \
    --listen-peer-urls http://127.0.0.1:2380
start kube-apiserver --etcd-servers http://127.0.0.1:2379 --bind-address :: --secure-port 443 \
    --advertise-address $node6 --service-cluster-ip-range fd00:96::/112,10.96.0.0/24 \
    --tls-cert-file /test/node.pem --tls-private-key-file /test/node.key \
    --token-auth-file /test/tokens.csv --authorization-mode RBAC --allow-privileged \
    --service-account-issuer https://kubernetes.default.svc \
    --service-account-key-file /test/node.pem --service-account-signing-key-file /test/node.key \
    --kubelet-preferred-address-types InternalIP --request-timeout 5m \
    --disable-admission-plugins TaintNodesByCondition --enable-priority-and-fairness=false

systemctl restart containerd
for image in /test/pause.tar /test/workloads.tar /test/smolder-*-image-*.tar; do
    ctr --namespace k8s.io images import "$image"
done

until curl -sf --cacert /test/ca.pem "https://[$api]/readyz"; do
    systemctl is-active --quiet kube-apiserver
    sleep 2
done
start kube-controller-manager --kubeconfig /root/.kube/config --leader-elect=false --secure-port 0 \
    --root-ca-file /test/ca.pem \
    --controllers cronjob,daemonset,deployment,job,replicaset,root-ca-cert-publisher,serviceaccount
start kube-scheduler --kubeconfig /root/.kube/config --leader-elect=false --secure-port 0
start kubelet --kubeconfig /root/.kube/config --config /test/kubelet.yaml \
    --hostname-override node-1 --node-ip $node6,$node4 --housekeeping-interval 10m

# The stand-in server listens on loopback, which pods cannot reach.
systemd-run --quiet --unit forward --socket-property "ListenStream=[$node6]:4040" \
    /lib/systemd/systemd-socket-proxyd 127.0.0.1:4040
