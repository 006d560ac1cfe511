# Scales the group "billing", which reads 24 partitions with one member in each
# pod, so that no record waits much over 30 s. Put in your own group and numbers.
#
# A group is as slow as its fullest member. Of 24 partitions, 13 members leave
# some with two, just as 12 do, and so does every count up to 23. Only 1, 2, 3, 4,
# 6, 8, 12 and 24 share them evenly, so the query gives one of those.
# assign.SuggestPartitions finds partition counts that have many such steps.
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: billing
spec:
  scaleTargetRef:
    name: billing
  minReplicaCount: 1 # the members export the lag, so one must stay
  maxReplicaCount: 24 # more would have no partition
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        scaleUp:
          stabilizationWindowSeconds: 180 # a rebalance adds lag of its own
        scaleDown:
          stabilizationWindowSeconds: 1800 # a group with no lag may still have no spare capacity
  triggers:
    - type: prometheus
      metricType: AverageValue
      metadata:
        serverAddress: http://prometheus.monitoring:9090
        threshold: "1" # the query's value is the number of pods
        ignoreNullValues: "false" # unknown lag is not 0: keep the pods
        # Read the query from the inside out. It multiplies the number of members by the time lag
        # over its target, which it limits to between 0.5 and 1.5. It then works out how many
        # whole partitions each of those members would get, and how many members that takes.
        query: |
          ceil(24 / floor(24 / clamp_max(ceil(
            count(kmon_heartbeat_alive{messaging_consumer_group_name="billing"})
            * clamp(max(kmon_consumer_time_lag_seconds{messaging_consumer_group_name="billing"}) / 30, 0.5, 1.5)
          ), 24)))
