from unittest.mock import Mock

from kubewright.provider.kops import stages


def test_a_roll_without_an_apply_may_destroy_what_is_named(monkeypatch):
    monkeypatch.setattr(stages, "Store", store := Mock())
    skipped, names = [{"skip": True}], ["InstanceGroup/nodes"]
    record = Mock(applied=None, documents=[{"kind": "Cluster", "spec": {}}])
    stages.run(Mock(), record, {"apply": skipped, "validate": skipped, "allow_data_loss": names})
    roll = store.return_value.cluster.return_value.rolling_update
    assert roll.call_args.kwargs == {"allow_data_loss": names}
