"""Array types. The annotated ones also tell compiled records their element type and rank."""

from typing import Annotated, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Vector: TypeAlias = Annotated[Array, np.float64, 1]
Matrix: TypeAlias = Annotated[Array, np.float64, 2]
Cube: TypeAlias = Annotated[Array, np.float64, 3]
Ints: TypeAlias = Annotated[Array, np.int64, 1]
SingleVector: TypeAlias = Annotated[Array, np.float32, 1]
SingleMatrix: TypeAlias = Annotated[Array, np.float32, 2]
SingleCube: TypeAlias = Annotated[Array, np.float32, 3]
IntMatrix: TypeAlias = Annotated[Array, np.int64, 2]
Places: TypeAlias = Annotated[Array, np.uint16, 1]
Codes: TypeAlias = Annotated[Array, np.uint16, 2]
