import pytest

from tests.support.deliveries import QUICK, deliveries_csv


@pytest.fixture(scope="package")
def dataset(service):
    return service.upload(deliveries_csv())


@pytest.fixture(scope="package")
def ref(service, dataset):
    return service.train(dataset, "minutes", "squared", booster={"rounds": 20})


@pytest.fixture(scope="package")
def bundle(service, ref):
    return service.http.get(f"/v1/models/{ref}/export").content


@pytest.fixture
def spec(service, dataset):
    return service.spec(dataset, "minutes", "squared", **QUICK)
